"""`wattline run` and `python -m wattline.transformers` put this folder on PYTHONPATH, so each
Python of their command runs this file first. That includes those that have no wattline, and those
too old for it: this file must stay valid in Python 2.
"""

import os
import site
import sys

if sys.version_info >= (3, 10):  # noqa: UP036
    _before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        import _wattline_start  # noqa: F401
    finally:
        sys.dont_write_bytecode = _before

# The program finds its path as it would be without us, and the sitecustomize that this one hides.
_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]

# If the variable was empty, `$PYTHONPATH:more` would have had an empty entry: the current folder.
# It may have been extended with more care than that, so the folder goes last, to hide nothing.
_entries = os.environ.get("PYTHONPATH", "").split(":")
if _folder + "/." in _entries and not all(_it.endswith(("/_site", "/_site/.")) for _it in _entries):
    sys.path.append(site.makepath("")[0])

_this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # noqa: F401
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
