"""Pictures and pages for people: a run's report, contact sheets, and explanations."""
