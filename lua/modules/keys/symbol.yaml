about: Another name for sym
title: Symbol
from: sym
