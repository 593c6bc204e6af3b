about: The event; with this key all events share one table
title: Event
from: event
field: name
spans_events: true
