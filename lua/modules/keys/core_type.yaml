about: The type of core on a hybrid CPU, such as cpu_core or cpu_atom
title: Core Type
from: event
field: core_type
default: any
