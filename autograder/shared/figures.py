"""Feedback figures for the Cliff Walking grid and the Mountain Car policy."""

from sarsalab.rl import (
    Grid,
    Language,
    ResultFigure,
    Run,
    Text,
    get_entry,
    greedy_actions,
    is_integer,
)

N_STATES, N_COLS = 48, 12
START, GOAL = 36, 47
CLIFF_STATES = range(START + 1, GOAL)
GRID_SYMBOLS = {START: "S", **dict.fromkeys(CLIFF_STATES, "×"), GOAL: "G"}

EXPECTED_STATE_TITLE = Text("Expected next state (●)", "应到达的状态（●）")
ACTUAL_STATE_TITLE = Text("Your next state (●)", "你到达的状态（●）")
CLIFF_POLICY_TITLE = Text(
    "Your greedy policy (start at bottom left, G goal, × cliff)",
    "你的贪心策略（起点在左下角，G 终点，× 悬崖）",
)
CAR_POLICY_TITLE = Text(
    "Your greedy policy: ← pushes left, · coasts, → pushes right",
    "你的贪心策略：← 向左推，· 滑行，→ 向右推",
)
POSITION_AXIS = Text(
    "position, from −1.2 (left) to 0.5 (the flag)", "位置：从 −1.2（左端）到 0.5（旗子）"
)
VELOCITY_AXIS = Text("velocity, from −0.07 up to 0.07", "速度：自下而上从 −0.07 到 0.07")
COLUMN_AXIS = Text("column 0 to 11", "第 0 到 11 列")
ROW_AXIS = Text("row 0 (top) to 3", "第 0（上）到 3 行")


def plot_next_states(expected: object, actual: object, language: Language) -> list[ResultFigure]:
    """Plot the next states of two `cliff_step` results, if they differ and both are on the grid."""
    expected_state = get_entry(expected, [0])
    actual_state = get_entry(actual, [0])
    is_on_grid = is_integer(actual_state) and 0 <= actual_state < N_STATES
    if actual_state == expected_state or not is_on_grid:
        return []
    return [
        _plot_cliff(EXPECTED_STATE_TITLE, {expected_state: "●"}, language),
        _plot_cliff(ACTUAL_STATE_TITLE, {actual_state: "●"}, language),
    ]


def plot_cliff_policy(run: Run, language: Language) -> ResultFigure:
    """Plot the greedy policy of a run's learned table as arrows on the grid."""
    policy = greedy_actions(run["outcome"]["learnt"])
    arrows = {state: "↑→↓←"[action % 4] for state, action in enumerate(policy[: START + 1])}
    return _plot_cliff(CLIFF_POLICY_TITLE, arrows, language)


def plot_car_policy(policy: list[int], language: Language, column_count: int) -> ResultFigure:
    """Plot a grid of actions. `policy` is in row-major order, from the highest velocity down."""
    cell_count = min(len(policy), column_count**2)
    rows = [policy[start : start + column_count] for start in range(0, cell_count, column_count)]
    cells = [["←·→"[action % 3] for action in row] for row in rows]
    shades = [[0.3 * (action % 3) for action in row] for row in rows]
    title = CAR_POLICY_TITLE[language]
    return Grid(title, cells, shades, POSITION_AXIS[language], VELOCITY_AXIS[language])


def _plot_cliff(title: Text, symbol_by_state: dict[int, str], language: Language) -> Grid:
    symbols = GRID_SYMBOLS | symbol_by_state
    rows = [range(start, start + N_COLS) for start in range(0, N_STATES, N_COLS)]
    cells = [[symbols.get(state, "") for state in row] for row in rows]
    shades = [[0.5 if state in CLIFF_STATES else 0.0 for state in row] for row in rows]
    return Grid(title[language], cells, shades, COLUMN_AXIS[language], ROW_AXIS[language])
