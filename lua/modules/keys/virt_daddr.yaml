about: The data's address
title: Data Address
from: addr
