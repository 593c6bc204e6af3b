about: Another name for sym_to
title: Target Symbol
from: sym_to
