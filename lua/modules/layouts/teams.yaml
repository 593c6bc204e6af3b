about: Cost by the teams in the repository's CODEOWNERS (record with -g)
title: Cost by team
group_by: [owner]
columns: [overhead, samples, period]
order_by: -overhead
totals: true
