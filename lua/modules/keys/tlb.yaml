about: Where the address was found
title: TLB access
from: access
field: tlb
