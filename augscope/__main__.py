"""``python -m augscope``."""

from augscope.cli import main

if __name__ == "__main__":
    main()
