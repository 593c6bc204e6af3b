about: The function that a branch reached
title: Target Symbol
from: sym_to
