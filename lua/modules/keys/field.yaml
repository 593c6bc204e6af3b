about: A tracepoint's field, as in field=next_comm
from: field
format: id
