import sys

from dam_ibp.cli.credal import main

sys.exit(main())
