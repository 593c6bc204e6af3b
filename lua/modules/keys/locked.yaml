about: Whether the access was atomic
title: Locked
from: access
field: locked
