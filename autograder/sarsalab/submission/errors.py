"""The reasons why a submission cannot be graded. None of them results in a score of zero."""

from functools import partial

from sarsalab.i18n import Text


class UnreadableError(Exception):
    """A submission, or one of its files, cannot be read.

    Attributes:
        reason: The message for the student and the instructor.
        template: The constant that `reason` was formatted from. It identifies the kind of error.
    """

    def __init__(self, template: Text, file_name: str, /, **values: object) -> None:
        # Replacing unprintable characters keeps the message on one line.
        printable_name = "".join(char if char.isprintable() else "?" for char in file_name)
        self.template = template
        self.reason = template.format(file=printable_name, **values)
        self._values = values
        super().__init__(template, file_name)

    def __reduce__(self) -> tuple[object, ...]:
        return partial(type(self), **self._values), self.args

    def __str__(self) -> str:
        return self.reason.en


# File system and zip archives.
MISSING = Text("{file} does not exist.", "{file} 不存在。")
CANNOT_OPEN = Text("{file} cannot be opened: {detail}.", "无法打开 {file}：{detail}。")
SYMLINK = Text(
    "{file} is a link, which is not followed. Submit the file itself.",
    "{file} 是一个链接，评分时不会跟随链接。请提交文件本身。",
)
SPECIAL_FILE = Text("{file} is not a regular file.", "{file} 不是普通文件。")
BAD_ZIP = Text(
    "{file} is a damaged or password-protected zip file.", "{file} 是已损坏或设有密码的 zip 文件。"
)
DAMAGED_MEMBER = Text("{file} cannot be extracted: it is damaged.", "{file} 已损坏，无法解压。")
ENCRYPTED_MEMBER = Text("{file} is protected by a password.", "{file} 设有密码。")
UNSUPPORTED_COMPRESSION = Text(
    "{file} uses an unsupported compression method. Submit the notebook (.ipynb) itself.",
    "{file} 使用了不受支持的压缩方式。请提交笔记本（.ipynb）本身。",
)
PATH_TRAVERSAL = Text(
    "{file} has a path that leads outside its directory.", "{file} 的路径指向所在文件夹之外。"
)

# Limits.
TOO_LARGE = Text("{file} is too large: the limit is {limit}.", "{file} 过大：上限为 {limit}。")
TOO_DEEP = Text("{file} is nested in too many directories.", "{file} 所在的文件夹层数过多。")
TOO_MANY_FILES = Text(
    "{file} is too large: it contains too many files.", "{file} 过大：其中的文件过多。"
)

# File contents.
EMPTY = Text("{file} is empty.", "{file} 是空的。")
TRUNCATED = Text(
    "{file} is truncated or damaged: it is not a complete notebook. Save it and submit it again.",
    "{file} 被截断或已损坏，不是完整的笔记本。请重新保存后再提交。",
)
PDF = Text(
    "{file} is a PDF. Submit the notebook (.ipynb) itself.",
    "{file} 是 PDF 文件。请提交笔记本（.ipynb）本身。",
)
HTML = Text(
    "{file} is a web page (HTML). Submit the notebook (.ipynb) itself.",
    "{file} 是网页（HTML）。请提交笔记本（.ipynb）本身。",
)
MARIMO = Text(
    "{file} is a marimo notebook, which the grader cannot read. Convert it with "
    "`marimo export ipynb` and submit the .ipynb file.",
    "{file} 是 marimo 笔记本，评分程序无法读取。请用 `marimo export ipynb` 转换后提交 "
    ".ipynb 文件。",
)
NOT_CODE = Text(
    "{file} is neither a notebook nor a Python file.", "{file} 既不是笔记本，也不是 Python 文件。"
)
UNSUPPORTED_ENCODING = Text(
    "{file} has code in a text encoding other than UTF-8. Save it as UTF-8.",
    "{file} 中的代码使用了 UTF-8 以外的文本编码。请以 UTF-8 编码保存。",
)

# Selection of the file to grade.
NO_CODE_FILE = Text(
    "{file} contains no notebook and no Python file.", "{file} 中既没有笔记本，也没有 Python 文件。"
)
NO_EXERCISE = Text(
    "{file} defines none of the exercises.", "{file} 中没有定义任何一道练习要求的函数或类。"
)
OTHER_ASSIGNMENT = Text(
    "{file} is another assignment: {actual}, not {expected}.",
    "{file} 是另一份作业：它是 {actual}，而不是 {expected}。",
)
AMBIGUOUS_ASSIGNMENT = Text(
    "{file} matches several assignments. Name one with --assignment, and add --course for an "
    "assignment that a course defines.",
    "无法判断 {file} 是哪一份作业。请用 --assignment 指明；课程自己的作业还需要 --course。",
)
CONFLICTING_ATTEMPTS = Text(
    "There are conflicting attempts in {file}. Keep only the file to be graded.",
    "{file} 是互不相同的几份解答。请只保留需要评分的那一份。",
)
