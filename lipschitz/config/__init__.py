"""From gin text to typed, checked settings. This package is the only user of gin."""

from lipschitz.runtime import import_tensorflow

import_tensorflow()  # before gin, and before the classes that the catalogue lists
