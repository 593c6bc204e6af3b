about: The instruction that was sampled
title: Address
from: frame
