"""When an alert opens, rises and ends. Pure functions: no Django, database or clock."""
