about: Cost by object and function; the default of diff
group_by: [dso, sym]
columns: [overhead]
