about: Another name for sym_from
title: Source Symbol
from: sym_from
