"""A program for each cache. It says whether its answer is right by its exit status."""

import ctypes
import os

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1


def use(subject, options):
    with subject.load(**options) as model:
        subject.check(model.run)


def obey_permissions():
    """Even root is then held to a file's mode, in the program that this process starts."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0) == 0
