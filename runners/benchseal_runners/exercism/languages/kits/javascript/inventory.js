// Jest hands its results to this function, which lists each test's outcome and prints nothing.
module.exports = (results) => {
  const lines = results.testResults
    .flatMap((file) => file.testResults)
    .map(({ status, fullName }) => {
      const outcome = ['passed', 'failed'].includes(status) ? status : 'skipped';
      return `${outcome} ${fullName.replaceAll('\n', ' ')}\n`;
    });
  require('fs').writeFileSync('/report/tests', lines.join(''));
  return results;
};
