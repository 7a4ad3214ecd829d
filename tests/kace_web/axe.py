"""Accessibility checks with axe-core, for any page open in a Playwright tab."""

from pathlib import Path

AXE = Path(__file__).parent.parent / "vendor" / "axe-core" / "axe.min.js"
RUN = """async (themes) => {
    const root = document.documentElement, original = root.dataset.bsTheme, found = [];
    for (const theme of themes) {
        root.dataset.bsTheme = theme;
        // Colours are measured once they have arrived, not on their way.
        for (const animation of document.getAnimations()) {
            if (animation instanceof CSSTransition) animation.finish();
        }
        const only = theme === themes[0] ? {} : {runOnly: ["color-contrast", "link-in-text-block"]};
        const {violations} = await axe.run({resultTypes: ["violations"], preload: false, ...only});
        for (const {id, impact, nodes} of violations) {
            if (!["serious", "critical"].includes(impact)) continue;
            found.push(...nodes.map(node => `${theme}: ${id}: ${node.html}: ${node.failureSummary}`));
        }
    }
    root.dataset.bsTheme = original;
    return found;
}"""


def serious_violations(page, themes=("light", "dark")):
    """One line for each serious or critical violation. An accessible page gives []."""
    # Evaluated rather than added as a script, which the content security policy would refuse.
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text() + ";null")
    return page.evaluate(RUN, list(themes))
