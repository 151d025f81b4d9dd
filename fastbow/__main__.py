import sys

from fastbow.cli import main

sys.exit(main())
