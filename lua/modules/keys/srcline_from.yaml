about: The source line that a branch left
title: Source Source:Line
from: srcline_from
