import sys

from lightrec.cli import main

sys.exit(main())
