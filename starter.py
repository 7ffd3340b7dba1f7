"""The command line, from a checkout. It is the same program as the installed `retinue`."""

from retinue.cli.app import main

if __name__ == "__main__":
    main()
