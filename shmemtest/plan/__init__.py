"""Plans: what each PE does and what memory must hold afterwards, as plain data.

A tester writes a `plan.Plan`. `finish.finish` turns that into the `data.PlanData` that backends
run.
"""
