"""The `fieldmarks` command. Nothing heavy is imported before the arguments are read."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import TextIOWrapper

from fieldmarks.cli.arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)

    from fieldmarks.cli.progress import BARS, say
    from fieldmarks.tasks.failures import describe_failure

    try:
        if arguments.command == "app":
            from fieldmarks.cli.serve import serve

            return serve(arguments)

        from fieldmarks.cli import commands

        with redirect_stdout(sys.stderr):  # whatever a library or a user's factory prints
            outcome = commands.COMMANDS[arguments.command](arguments)
    except KeyboardInterrupt:
        say("Stopped. Finished images are kept.")
        return 130
    except Exception as error:
        if (message := describe_failure(error)) is None:
            raise
        say(f"fieldmarks: {message}")
        return 1
    BARS.close()
    if isinstance(sys.stdout, TextIOWrapper):  # a Windows pipe's encoding lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(json.dumps(outcome.data, allow_nan=False) if arguments.json else outcome.text, flush=True)
    except BrokenPipeError:  # the reader has seen enough, as `head` does; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return outcome.status
