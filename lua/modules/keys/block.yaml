about: A stretch of code between two branches, by its end
title: Block
from: block
