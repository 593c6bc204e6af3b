about: Load or store
title: Operation
from: access
field: operation
