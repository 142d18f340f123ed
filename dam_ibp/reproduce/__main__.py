import sys

from dam_ibp.cli.reproduce import main

sys.exit(main())
