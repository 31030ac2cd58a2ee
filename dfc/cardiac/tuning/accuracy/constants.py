"""The numbers that decide which trials a cell block gets, and how they are scored.

Code reads them through this module when it runs, so an experiment can override any of them. The
bounds themselves are in `tolerance`, and the numbers for examining a model in the bench's own
`constants`.

A gain is a pulse's amplitude over that of the cell's own pulse, which is twice its threshold. A
clearance is the bench's `CLEARANCE_MS`, and counts from the end of the refractory period. A span is
the height of a beat.
"""

# Calibration on isolated cells.
SLOW_PERIODS = (1, 0.5)  # slow pacing is at these shares of the cell's slow period
SLOW_CLEARANCES = 3  # but at least this many clearances, times that share, clear of block
FAST_CLEARANCES = (2.5, 6)  # fast pacing is this many clearances clear of block
PREMATURE_CLEARANCES = (1, 3)  # a premature beat is this many clearances clear of block
WEAK_GAIN = 0.7  # one lane is paced with this gain, and a weaker pulse is not covered
SCORED_STARTS = (0.5,)  # a cell that never fires starts from these multiples of its initial state
UNSCORED_STARTS = (0, 1.5)  # and from these, where it must only not overflow
VARIED_GAIN = 1.5  # the gain for a cell whose parameters, type or holding current are varied
VARIED_THIRD_BEAT = 1.6  # a varied cell's third pulse comes after this many slow periods
CORNER_PARAMETERS = 3  # every corner of this many run-time ranges is tried; the others follow them

# Validation on isolated cells. Each of these values is drawn anew within the jitter.
JITTER = (0.9, 1.1)  # the range of the random factor on a value
VALIDATION_GAINS = (1.3, 0.85)  # the gains of the strong pacing and of the weak pacing
STRONG_PACING = ((1.8, 0.8), (3.5, 9), (1.25, 2, 5))  # slow, fast and premature, as in calibration
WEAK_PACING = ((0.7,), (), (4,))  # the slow, fast and premature beats under weak pulses
VALIDATION_STARTS = (0.88, 0.7)  # multiples of the initial state, for a cell that never fires
TROUGH_OFFSET = 0.04  # a pacemaker starts this many spans above its trough
PACEMAKER_GAIN = 0.25  # a pacemaker's rhythm is shifted by a pulse with this gain
RANDOM_PARAMETER_SETS = 4  # how many lanes draw the run-time parameters at random
VALIDATION_FORCE = 0.7  # the overflow protocols have this share of their force in calibration

# Overflow protocols, which are not scored. A push is (gain, the most spans that it alone may move
# the voltage, how many times the longest planned pulse it may last).
STRONGEST_GAIN = 4  # a design holds pulses this many times as strong as the planned ones
STRONG_PUSHES = ((STRONGEST_GAIN, 2, 1), (STRONGEST_GAIN / 2, 2, 2))  # an early and a late one
LONG_PUSH = (0.5, 1.5, 10)  # a weak pulse that goes on for long
REFRACTORY_PUSH = (2, 1, 1)  # a strong pulse during a beat
REFRACTORY_PUSH_APDS = (0.1, 0.8)  # it comes this many APDs into the beat
NEGATIVE_PUSHES = ((-2, 0.4, 1), (-1, 0.15, 1))  # one during a beat, and one at rest
NEGATIVE_PUSH_APDS = 0.3  # the first comes this many APDs into the beat
RAPID_GAIN = 1.5  # the gain of pacing that is too fast to follow
RAPID_PERIOD_APDS = 0.45  # the period of that pacing, in APDs
EXCITED_STARTS = (0.35, 1.1)  # a cell starts this many spans above rest
PASSIVE_APD = 0.1  # this share of the horizon stands for the APD of a cell that has none

# Inputs.
INPUT_HOLDS = 8  # a moving input is held at this many levels in turn
INPUT_RAMP_HOLDS = 2  # and then ramps across its range for as long as this many of them
SLIGHT_INPUT = 0.02  # a cell that fires is scored under this share of the inputs' movement

# Leaving out the lanes that go wrong even in float64.
SCREENING_SAMPLES = 8000  # how many samples of a lane are looked at
ABSURD_GROWTH = 1000  # a state may reach this many times its largest value on the scored lanes
FURTHEST_BELOW_REST = 0.2  # a stress trial's voltage may go this many spans below rest

# Cables.
FRONTS_IN_A_CABLE = 20  # a cable is this many times as long as its wavefront is wide
SHORTEST_UPSTROKE_MS = 1.0  # a faster upstroke counts as this long in the width of the front
CABLE_CELLS = (32, 256)  # the least and the greatest length of a cable
CABLE_MULTIPLE = 16  # lengths are multiples of this, so that cables share compiled code
LENGTHENING = 2  # a wave is given this many times dt / tolerance to travel, if it had under one
STIMULATED_PART = 6  # one cell in this many, at the start of a cable, is stimulated
PROBE_PLACES = (0.35, 0.85)  # the near and the far probe lie at these shares of the length
SHORT_PROBE_PLACES = (0.6, 0.9)  # and at these on the half-length cable of the stress trials
LAUNCH_GAINS = (1.0, 2.0, 4.0)  # the gains that are tried in turn to start a wave
CABLE_TAIL_APDS = 1.3  # a cable's trial goes on for this many APDs after its last wave arrives
WAVE_CLEARANCES = (1, 6)  # in calibration, premature waves are this many clearances clear of block
WAVE_GAIN = 1.3  # and their pulses are this many times as strong as the one that started a wave
VALIDATION_WAVE_CLEARANCES = ((8, 1.8), (10, 2.5))  # in validation they lie between these pairs
VALIDATION_WAVE_GAINS = (1, 1.2)  # and the pulses' strength lies between these

# A small patch of the tissue, which shows how large the currents between cells get.
PATCH_SIDES = {1: 24, 2: 8, 3: 5}  # its side in cells, by the number of axes that diffuse
SHARP_EDGE = 1.1  # neighbours start this many spans apart

# Stress trials. Periods are shares of the refractory period. Pacing shortens the beat, so block may
# come well below 1.
STRESS_BEATS = 11  # a stress trial lasts this many refractory periods
PACEMAKER_REFRACTORY_APDS = 1.15  # a pacemaker's refractory period is taken as this many APDs
CELL_PERIODS = (0.7, 1.12)  # the range of the constant periods on isolated cells
CONSTANT_PERIODS = 8  # how many periods are drawn from that range
CELL_GAINS = (0.9, 1.5)  # the range of the gains on isolated cells
RAMP_PERIODS = (1.15, 0.55)  # ever faster pacing goes from the first period to the second
RAMP_JITTER = (0.95, 1.1)  # the range of the random factor on each of those
RAMPS = 2  # how many such ramps the usual cell gets
MOST_VARIED_RAMPS = 16  # how many more go to the ends of run-time ranges and to cell types
HELD_WHILE_PACED = (-0.5, -0.1, 0.3, 0.7)  # holding currents under slow pacing, in rheobases
HELD_ALONE = (1.5, 3.0)  # holding currents with no pacing, in rheobases
HELD_JITTER = (0.85, 1.15)  # the range of the random factor on a holding current
CABLE_PERIODS = (0.88, 1.08)  # the range of the constant periods on cables
CABLE_GAINS = (1, 1.3)  # the range of the pulses' strength, over the one that started a wave
STRESS_CABLE_WORK = 3e9  # a set has as many stressed cables as fit in this many operations
STRESS_CABLES = (2, 4)  # but its count lies between these

# The user's own runs.
MOST_STIMULUS_SETS = 8  # how many different sets of a population's stimuli get a lane
MOST_PROBES = 8  # how many cells of a tissue are scored, besides as many of the run's own probes
LARGEST_WHOLE_TISSUE = 128  # the stimuli of a tissue with more cells are tried on a cable instead
MOST_STAND_IN_CABLES = 3  # how many cables stand for a large tissue whose cells differ
MOST_STIMULATED_PART = 4  # a stimulus that is moved to a cable covers at most one cell in this many
LONGEST_PROTOCOL = 100  # a protocol that ends is followed for at most this many refractory periods

# The ranges that the step's arguments visit.
VISITED_ROWS = 50_000  # how many points of the calibration are kept
PATCH_ROW_WEIGHTS = (4, 1)  # a trial and a small patch share those in this ratio
FAILED_TRIAL_ROWS = 6250  # how many points a validation trial adds if the cell overflowed in it
STIMULUS_LEVELS = {"standard": 2, "stress": 2, "own": 64}  # last bits in a trial's weakest stimulus

# The scales of the states.
STATE_SAMPLES = 4000  # how many samples of one beat give each state's range
MOST_FALL = 2.0**16  # a concentration rests at no less than its peak over this
MOST_FALL_OF_GATE = 100  # and a state that looks like a gate at no less than its peak over this
OPEN_GATE = 0.95  # a state that peaks between this and 1 looks like a gate, whatever its equation
SETTLED = 0.1  # a state has come to rest if it changes by less than this in this share of the run
CHAIN_FLOOR = (
    0.05  # no state of a Markov chain may be further below zero than this share of its sum
)
POLE_SEARCH_OCTAVES = (-24, 5)  # a pole is sought at a state's peak times -2 to these powers
POLE_MARGIN = 4  # a state's floor is this many times nearer to zero than its pole
RHEOBASE_RATIO = 1.6  # each steady current that is tried is this many times weaker than the last
UNPACED_RHEOBASE = 0.3  # for a cell that is not paced, it moves the voltage this many spans a cycle

# Sampling and scaling a scored run.
UPSTROKE_SAMPLES = 3  # an upstroke gets at least this many samples
VELOCITY_UPSTROKE_SAMPLES = 16  # and this many where a velocity is measured
OTHER_CELLS_SCALE = (
    0.25  # a variable's scale is at least this share of its range in the whole trial
)
SIZE_OVER_SCALE = 1000  # and at least its size over this
VOLTAGE_SCALE = 0.5  # the voltage's scale is at least this many spans
FREE_STEPS = 3  # an activation may always be this many steps off
SHORTEST_TRANSIT_STEPS = 4  # probes that fire closer together than this show no velocity
MOST_STATE_SAMPLES = 1 << 18  # how many samples of each state of a float64 run are kept
STATE_POINTS = 1000  # how many of them are compared in one beat
MOST_STATE_SHIFTS = 16  # how many earlier and how many later samples a state is compared with
STATE_SLIP = 0.5  # a state may be early or late by this share of the error that APD90 may have
FEWEST_SAMPLES = 8  # a run with no beats is scored whole, over its first half, and so on to this
RUN_ENDING = 0.05  # an extra beat in this last share of a run may just have missed the other run
WHOLE_BEAT_APDS = 1.02  # a beat is scored if this many APDs of it lie in the scored time
SAME_BEAT_APDS = 0.25  # two runs' beats are the same one if they are this many APDs apart
SAME_BEAT_DRIFT = 0.05  # plus this share of the time since the start
ACTIVE_APDS = 0.75  # the RMS is also taken within this many APDs of the middle of a beat
RESTED_APDS = 1.5  # a paced cell is at rest one clearance later than this many APDs into a beat
TROUGH_PART = 20  # a pacemaker's trough is sought within one part in this many of its cycle

# Runs that no precision can follow. A run is scored only until a small perturbation of it has
# grown past a limit: after that it is chaotic, or on the edge of a threshold.
PERTURBATION = 1e-6  # the relative change of the initial state and of the stimuli
PERTURBATION_LIMIT = 3e-4  # the error that the change may cause
PERTURBATIONS = 2  # how many perturbed runs a trial may get
TIMING_LIMIT = 0.5  # times may move by this share of their bound, as when a switch is a step early
STRESS_TIME_CHANGE = 0.1  # in a stress trial, intervals change by this share of the tolerance
STRESS_STRENGTH_CHANGE = 0.5  # and amplitudes by this share of it
STRESS_LIMIT = 0.4  # and that may cause this share of the bound
STRESS_PERTURBATIONS = 4  # how many it may get, since one may leave a sensitive beat where it was
SUSPECT_SHARE = 0.4  # a smaller share of a bound passes without any perturbed run
GRAZING_SHARE = 0.4  # past this share of a state's bound, a beat that grazes a threshold is sought

# Which later runs the trials cover.
COVERED_CLEARANCES = 2.5  # pacing that is fewer clearances clear of block is fast
SAME_BEAT_PULSE_APDS = 0.25  # pulses fewer APDs apart than this start the same beat
MOST_PULSES = 1000  # how many pulses of a train are looked at

# The evidence in a report.
EXAMPLE_POINTS = 400  # how many points the plotted beat has
EXAMPLE_OVERSAMPLING = 20  # they are picked from this many times as many samples
UNTUNED_ROWS = 4000  # for a format of the user's, how many points give the values' ranges
UNTUNED_WORK = 50_000_000  # and how many operations the comparison may take: about a second
UNTUNED_HORIZONS = 1 / 3  # the model is examined only if that covers this share of a horizon
