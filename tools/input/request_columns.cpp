#include "tools/input/request_columns.h"

namespace sluice::request_column {
namespace {

// In the order of the enumeration. A request's start is better than the time at which it was logged, and in HAR "time"
// is a duration.
constexpr Meaning kMeanings[] = {
    {"time",
     "startutc startlocal starteddatetime starttime eventtimestamp timegenerated msec timestamp ts time timeiso8601 "
     "timelocal datetime timestampms createdat date"},
    {"date", "date"},
    {"method", "method requestmethod httpmethod csmethod reqmethod httprequestmethod httprequestrequestmethod"},
    {"url",
     "url requesturl requesturi xenvoyoriginalpath xenvoyoriginpath requestpath uri path csuri csuristem requrl "
     "httpurl urloriginal urlpath httprequestrequesturl"},
    {"query", "csuriquery args querystring urlquery query"},
    {"request", "request requestline"},
    {"region", "region"},
    {"bearer", "bearer"},
    {"client",
     "client clientip requestclientip requestremoteip requestremoteaddr remoteaddr remoteip clientaddr clienthost cip "
     "calleripaddress httprequestclientipaddress httprequestremoteip reqremoteaddress sourceip ipaddress ip",
     true},
    {"connection", "downstreamremoteaddress", true},
    {"host", "xhostheader httphost authority requesthost cshost host vhost servername", true},
    {"caller",
     "caller xsluicecaller eventinitiatedby identityclaimshttpschemasxmlsoaporgws200505identityclaimsupn "
     "identityclaimsappid appid applicationid clientid useragent httpuseragent user username",
     true},
    {"principal",
     "principal principalid principaloid objectid oid claimshttpschemasmicrosoftcomidentityclaimsobjectidentifier "
     "identityclaimshttpschemasmicrosoftcomidentityclaimsobjectidentifier",
     true},
    {"operation", "operationnamevalue operationname", true},
    {"resource", "resourceid resourceuri resource", true},
    {"correlation", "correlationid"},
    {"status", "statusvalue activitystatusvalue activitystatus resulttype status", true},
    {"category", "categoryvalue eventcategory propertieseventcategory category", true},
};
static_assert(std::size(kMeanings) == kCategory + 1);

}  // namespace

const FileContents& contents() {
  static const FileContents kContents{
      kMeanings,
      {{kTime, kMethod, kUrl}, {kTime, kRequestLine}, {kTime, kOperation, kResource, kCorrelation, kStatus}},
      "time, method, url"};
  return kContents;
}

}  // namespace sluice::request_column
