"""Toolchain, compile cache and CmdStan processes."""
