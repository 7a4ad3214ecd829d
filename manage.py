#!/usr/bin/env python3
from kace_web.cli import main

if __name__ == "__main__":
    main()
