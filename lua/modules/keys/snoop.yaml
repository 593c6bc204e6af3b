about: What snooping found
title: Snoop
from: access
field: snoop
