about: The address that was sampled
title: Address
from: ip
