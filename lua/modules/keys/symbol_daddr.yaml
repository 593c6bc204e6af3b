about: The variable that was accessed
title: Data Symbol
from: variable
