about: native, kernel, or the runtime that the code belongs to, such as python
title: Language
from: dso
field: language
