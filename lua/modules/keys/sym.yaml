about: The function that was sampled
title: Symbol
from: sym
