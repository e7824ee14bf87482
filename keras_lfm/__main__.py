import sys

from keras_lfm.cli.main import main

sys.exit(main())
