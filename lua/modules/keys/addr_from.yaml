about: The instruction that a branch left
title: Source Address
from: frame_from
