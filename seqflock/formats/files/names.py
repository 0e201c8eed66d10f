"""What a column's name suggests. Each pattern is for the whole name, in lower case."""

import re

ROLE_NAMES = {
    "id": re.compile(r"(.*[_ .-])?id|id[_ .-].*|sequence|seq|series|name|case|instance|entity|trial|recording"),
    "time": re.compile(r"t|ts|ds|(date|time)[_ ]?(time|stamp|point|step)?([_ (\[].*)?|year|day|step|frame|seconds?"),
    "label": re.compile(r"(class[_ ]?)?label|class|target|category|activity|(is_)?anomaly"),
}
CHANNEL = re.compile(r"_?(metric|channel|variable|field|measure(ment)?|parameter|quantity|signal)([_ ]?name)?")
CALENDARS = [("year", "month", "day", "hour", "minute", "second"), ("year", "quarter"), ("year", "week")]
PERIOD = re.compile(r"cycle|epoch|quarter|month|week|weekday|hour|minute")  # The time, if no other column is.
ELAPSED = re.compile(r".*(elapsed|uptime).*|millis|micros")
NO_READING = re.compile(r"|index|unnamed: 0|__index_level_0__|changepoint")

YEAR = re.compile(r"(1[6-9]|2[01])\d\d")
TIME_STEP = re.compile(r"(t|time|step|att|day|column)?[_ ]?\d+(\.\d+)?")
STEP_NAME = re.compile(r"(t|time|step|att|day)[_ ]?\d+")
NUMBERED = re.compile(r"\D*\d+")
