import signal

signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C during the next import prints no traceback

from dawnbench.cli.app import main  # noqa: E402

if __name__ == "__main__":
    main()
