"""The numbers that decide the pulses and timings of the stimulation protocols."""

MOST_BEATS = 100_000  # a protocol with more pulses than this is taken for a mistake

# The cable on which a tissue's pulse is found.
STRIP_MS = 9.0  # a paced strip is as wide as diffusion reaches in this time: 1 mm in muscle
CABLE_STRIPS = 10  # the cable is this many strips long
PROBE_STRIPS = (4, 7)  # its near and its far probe lie this many strips along
WAVE_GAINS = 10  # how many amplitudes are tried, from the threshold of one cell upwards
WAVE_GAINS_IN_AN_OCTAVE = 3  # the amplitude doubles after this many of them
SLOWEST_MS = 25.0  # a wave that takes longer than this to pass a cell is blocked
# The cable's refractory period is sought in multiples of that of one cell.
SHORTEST_REFRACTORY = 0.25  # it is at least this
LONGEST_REFRACTORY = 20  # and at most this
REFRACTORY_GROWTH = 1.5  # the wait grows by this factor until a second wave passes
REFRACTORY_RESOLUTION = 0.02  # the bisection stops when it is known to within this share

# Cross-field stimulation.
S2_REACH = 0.8  # S2 ends where the first wave is this share of the way through its beat
S2_PUSH = 0.7  # S2 moves the voltage by this share of a beat's height, to excite the wave's tail

# The fast beat from which a spiral is made. Periods are shares of the refractory period.
FIRST_PERIOD = 1.5  # pacing starts at this period
PERIOD_RATIO = 0.93  # each period is this share of the one before
PERIODS = 20  # how many periods there are, with two beats at each
BLOCK_MARGIN = 2  # this many beats before block are passed over, as being on the edge of failing

# Restitution.
MEASURED_CYCLES = 6  # the last cycles of each period are recorded: two beats and the one before
CAPTURE = 0.1  # a pulse gave a beat if that stays up for this share of the first one's time
REGULAR = 0.25  # two beats take two periods to within this many periods, unless one was missed
PLATEAU = 0.5  # an action potential's APD50 is over this share of APD90; a passive decay's is 0.3
FAINT = 0.1  # a response below this share of the pulse's own push is no action potential
FEWEST_CABLE_CELLS = 16  # a velocity needs a cable of this many cells
PROBE_EIGHTHS = (4, 3, 5)  # the APD is measured at the first, and the velocity between the others
