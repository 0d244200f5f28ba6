"""Text that would run, include a file or break a table if it were taken for markup."""

MODEL = '=HYPERLINK("x") <img src=x onerror=pwned=1> $\\frac$ | {{ config }} org/Tiny2.5-Coder'
NAME = "nightly-Q8_0"
HOSTILE = "\n".join(
    [
        "</pre><script>pwned=1</script><img src=x onerror=pwned=1>",
        "[click](javascript:pwned=1){: onclick=pwned=1 }",
        '--8<-- "mkdocs.yml"',
        "---",
        "{{ config }} | {% raw %}",
    ]
)
LONG = f"{'Hmm. ' * 2000}The middle. {'Hmm. ' * 2000}"
CJK = "汉字 한국어"
