"""The one version of the daemon and its clients."""

VERSION = "0.1.0"
