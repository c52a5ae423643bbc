"""One module for each command that needs TensorFlow. Each joins the layers below for one job."""

from lipschitz.runtime import import_tensorflow

import_tensorflow()
