from stanreg._cli.main import main

main()
