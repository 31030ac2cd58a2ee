"""The numbers that decide how the bench examines a model.

The height of a beat is the distance from its resting voltage to its peak.
"""

# Timing of trials, in ms.
SAMPLE_MS = 0.1  # between the samples in which beats are looked for
FINE_SAMPLE_MS = 0.02  # between the samples from which a beat's shape is taken
FIRST_PULSE_MS = 5.0  # when a protocol gives its first pulse
RESPONSE_MS = 200.0  # an upstroke must follow a pulse within this time
RESPONSE_STEPS = 200  # or within this many steps, if that is longer
SETTLING_MS = 3000.0  # a cell is left unstimulated for this long, to settle or to fire by itself
LONGEST_BEAT_MS = 6400.0  # a beat or a refractory period that lasts longer is taken never to end
CLEARANCE_MS = 20.0  # a beat that comes closer than this to conduction block is close to block
SHORTEST_HORIZON_MS = 1000.0  # a protocol for a cell that is not paced lasts at least this long
SHORTEST_HORIZON_STEPS = 1000  # and for a cell with no action potential, at least this many steps

# What counts as a beat.
BEAT_LEVEL = 0.4  # a beat is a rise through this share of the height
MILLIVOLT_HEIGHT = 40.0  # the least height of an action potential in mV, if nothing else is known
SCALED_HEIGHT = 0.5  # the least height of one whose voltage is scaled to about 1
MILLIVOLT_SIZE = 10  # a voltage that ever exceeds this size is taken to be in mV
MILLIVOLT_REST = 5  # and so is one that rests further than this from zero
DOWNWARD_SHARE = 0.2  # a trace that rises from rest by less than this share of its range beats down

# The excitation threshold of a cell.
LONGEST_PULSE_MS = 5.0  # a longer stimulus is a holding current
PULSE_MS = 1.0  # the length of the test pulse, unless the model or the user gives an example
WEAKEST_PULSE_LOG2 = -13  # the weakest amplitude that is tried is 2 to this power
THRESHOLD_RUNS = 3  # runs of rising amplitudes, each half an octave above the last, that are tried
THRESHOLD_BRACKET = 0.7  # a last run tries amplitudes from this share of the first that excited
REGENERATIVE_GAIN = 1.3  # a cell is excited if it moves this many times as far as a passive one
SAFETY_FACTOR = 2  # the pulse of the protocols is this many times the threshold
PASSIVE_SPAN = 0.2  # a cell with no beat is pushed by at least this share of its voltage

# A cell that fires by itself.
FEWEST_SPONTANEOUS_BEATS = 3  # with fewer unstimulated beats, a cell is not a pacemaker
SPONTANEOUS_SETTLING = 3  # a cell that fires while it settles is watched this many times as long
RIPPLE = 1e-6  # an oscillation below this share of the voltage is rounding noise
STOPPED_CYCLES = 2  # a cell that has been silent for this many of its cycles has stopped firing
SPONTANEOUS_CYCLES = 3.5  # a pacemaker's protocols last this many cycles past its first beat

# A cell that is paced.
RESTING_DRIFT = 0.05  # an initial state that drifts by less than this share of the height is rest
SLOW_PERIOD_MS = 1000.0  # the period of slow pacing, unless one of the next three changes it
SLOW_PERIOD_MOST_APDS = 10  # it is at most this many APDs
SLOW_PERIOD_FEWEST_APDS = 2.5  # it is at least this many APDs
SLOW_PERIOD_CLEARANCES = 5  # it is at least this many clearances past the refractory period
LAST_BEAT_APDS = 1.5  # a protocol goes on for this many APDs after its last pulse

# The refractory period, by an S1-S2 protocol.
SOONEST_S2_CLEARANCES = 0.75  # S2 comes at most this many clearances before the end of S1's APD
FIRST_WAIT_MS = 16.0  # the wait for S2 doubles from this until S2 captures
REFRACTORY_RESOLUTION_MS = 2  # the bisection stops when the period is known this closely
CAPTURE_WIDTH = 0.25  # S2 has captured if its beat lasts this share of the first one
WAVE_DELAYS = 3  # a premature wave is given this many times as long as a rested one to arrive

# A wavefront on a cable.
FRONT_STRETCH_MS = 10.0  # a cable is run for this long at a time, until its front has arrived
FRONT_TIMEOUT_MS = 50.0  # a front that has not advanced for this long is blocked
