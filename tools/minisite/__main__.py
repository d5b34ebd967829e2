"""Build what the tests of the installation need: packages, images, Ansible.

The tests then boot Debian 13 machines around the lab of real computes.
"""

from __future__ import annotations

import argparse
import sys

from tools.lab.report import dispatch
from tools.minisite import build

if __name__ == "__main__":
    parser = argparse.ArgumentParser("minisite", description=__doc__)
    parser.set_defaults(handler=lambda _arguments: build.everything())
    sys.exit(dispatch(parser))
