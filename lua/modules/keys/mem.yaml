about: Where the data was found
title: Memory access
from: access
field: level
