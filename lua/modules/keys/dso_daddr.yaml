about: The mapping that was accessed
title: Data Object
from: dso_daddr
