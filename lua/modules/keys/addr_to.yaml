about: The instruction that a branch reached
title: Target Address
from: frame_to
