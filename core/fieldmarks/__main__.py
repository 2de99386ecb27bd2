import sys

from fieldmarks.cli import main

sys.exit(main())
