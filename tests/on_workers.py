"""What the cluster's workers must be able to import."""

import os
import signal


def dying_once(part, marker):
    """The first worker to read a certain partition for the third time is killed outright."""
    if len(part) and part["g"].iloc[0] == "r":
        with marker.open("a") as file:
            file.write("x")
        if marker.stat().st_size == 3:
            os.kill(os.getpid(), signal.SIGKILL)
    return part
