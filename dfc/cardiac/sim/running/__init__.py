"""How a run goes: its options, its jobs, its pacing and recording, resuming and steering."""
