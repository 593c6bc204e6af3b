about: The function that a branch left
title: Source Symbol
from: sym_from
